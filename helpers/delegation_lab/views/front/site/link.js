// What the forms talk to on the site, in place of kernel.js and a kernel.

const MAX_NUMBER = 1_000_000;
const book = new Book();

/** `model.state()` says what to show, and `model.actions` has what can be asked for. */
class Link extends EventTarget {
  gone = false;
  offline = false;
  #model;

  constructor(model) {
    super();
    this.#model = model;
    book.addEventListener("change", () => this.dispatchEvent(new Event("change")));
  }

  get state() {
    return this.#model.state();
  }

  get words() {
    return {
      locked: book.canStore
        ? "Locked and saved. The results are unfolded below."
        : "Locked, but not saved. Download your predictions before you leave this page.",
      skipping: "Lock in your prediction with the button.",
      otherWayToLoad: "Check that it is your journal.",
    };
  }

  async ask(action, args = {}, buffers = []) {
    try {
      return this.#model.actions[action](args, ...buffers) ?? {};
    } catch (error) {
      return { error: error instanceof Refusal ? error.message : `That failed (${error}). Reload the page, and retry.` };
    }
  }
}

/** A phone's keypad may give the digits of any script. Unicode has each set in a run, from zero. */
function wholeNumber(text, prompt) {
  const isDigit = (point) => /\p{Nd}/u.test(String.fromCodePoint(point));
  const value = (point) => (isDigit(point - 1) ? (value(point - 1) + 1) % 10 : 0);
  const number = Number([...text.trim()].map((digit) => value(digit.codePointAt(0))).join(""));
  if (number <= MAX_NUMBER) return number;
  throw new Refusal(`“${prompt}” needs a whole number from 0 to 1,000,000, not \`${text.trim()}\`.`);
}

function entriesOf(quiz, journal) {
  return quiz.questions.map(({ id }) => journal.answers[id]);
}

/** The twin of PredictionForm, in views/form.py. */
function formModel(quiz) {
  return {
    state() {
      try {
        const entries = entriesOf(quiz, book.read());
        const answers = quiz.questions.flatMap(({ id }, n) => (entries[n] ? [[id, String(entries[n].latest.answer)]] : []));
        const reason = entries.find(Boolean)?.latest.reason ?? "";
        return { values: { ...Object.fromEntries(answers), reason }, locked: entries.every(Boolean) };
      } catch (error) {
        return { values: {}, locked: false, problem: error.message };
      }
    },
    actions: {
      lock({ values }) {
        const parsed = ({ id, prompt, labels }) => (Object.keys(labels).length ? values[id] : wholeNumber(values[id], prompt));
        book.lock(quiz, quiz.questions.map(parsed), values.reason);
      },
    },
  };
}

function decoded(data, file) {
  const mark = new Uint8Array(data).slice(0, 2).join();
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[mark] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(data);
  } catch {
    throw new Refusal(`\`${file}\` is not UTF-8 or UTF-16 text. Choose a predictions.json.`);
  }
}

/** A browser's storage may be cleared, so what was here is downloaded too. */
function replaced(news, other) {
  const [before, text] = [book.read(), book.text];
  book.replace(other);
  if (!answerCount(before)) return { message: news };
  return { file: fileName(before), text, message: `${news} What was here was downloaded, as ${fileName(before)}.` };
}

/** The twin of Panel, in views/journal_panel.py. */
function journalModel() {
  return {
    state() {
      try {
        const journal = book.read();
        const count = answerCount(journal);
        const summary = count ? `Locked so far: ${counted(count, "answer")}.` : "None locked yet.";
        const student = book.text === null ? "" : journal.student_id;
        return { name: journal.name ?? "", summary, student, undo: book.lastLoad?.at ?? "", replaced: book.lastLoad?.replaced };
      } catch (error) {
        return { name: "", summary: error.message };
      }
    },
    actions: {
      name({ name }) {
        book.setName(name);
        return { message: name.trim() ? "Name saved." : "Name removed." };
      },
      download({ name }) {
        try {
          book.read();
        } catch {
          return { file: "predictions-damaged.json", text: book.text, message: "Downloaded it, as it is." };
        }
        if (name !== undefined) book.setName(name);
        const journal = book.read();
        if (!answerCount(journal)) throw new Refusal("There is nothing to download yet. Lock in a prediction first.");
        book.noteDownload();
        const [file, whose] = [fileName(journal), journal.name ? `the name “${journal.name}”` : "no name"];
        const message = `Downloaded ${file}, with ${counted(answerCount(journal), "answer")} and ${whose}.`;
        return { file, text: journalText(journal), message };
      },
      load({ file, merge, replace }, data) {
        const other = parsedJournal(decoded(data, file), file);
        const doubt = merge ? "" : doubtAbout(book.read(), other);
        if (!doubt) return { message: `Loaded. ${book.merge(other)}` };
        return replace ? replaced("Loaded.", other) : { question: `${doubt} Are the answers here yours too?` };
      },
      start: () => replaced("This is a new journal."),
      undo({ kept }) {
        if (kept !== book.lastLoad?.at) return { message: "That load has been undone already." };
        const [file, text] = ["predictions-before-undo.json", book.text];
        book.undoLoad();
        return { file, text, message: `The load is undone. The journal as it was just now was downloaded, as ${file}.` };
      },
    },
  };
}

/** The twin of exercises/playground.py. Every round is on the page already, hidden. */
function playgroundModel({ prefix }) {
  return {
    state: () => ({}),
    actions: {
      play({ operator, position, target, prediction }) {
        const rounds = [...document.querySelectorAll("[data-round]")];
        const round = rounds.find(({ dataset }) => dataset.round === `${prefix}${operator}.${position}.${target}`);
        book.lock(JSON.parse(round.querySelector("[data-reveal]").dataset.reveal), [prediction]);
        for (const other of rounds) other.hidden = other !== round;
        round.scrollIntoView({ block: "start" });
      },
    },
  };
}

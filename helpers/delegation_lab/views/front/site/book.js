// The journal in the browser's storage: the twin of lessons/predictions/journal.py.
// Every change rereads it first, so that two tabs can share it. One that cannot be read is never overwritten.

const JOURNAL_KEY = "delegation-lab:journal";
const COPIES_KEY = "delegation-lab:before-loads";
const MAX_TEXT = 5000;
const MAX_COPIES = 20;

function checkedText(text, what) {
  const { length } = [...text];
  if (length > MAX_TEXT) {
    throw new Refusal(`The ${what} has ${counted(length, "character")}. Shorten it to 5,000 or fewer.`);
  }
  return text.trim().replace(/\p{Cs}/gu, "?"); // half an emoji cannot be saved
}

function parsedJournal(text, source) {
  let data;
  try {
    data = JSON.parse(text);
  } catch {
    throw new Refusal(`\`${source}\` is not valid JSON. Correct it, or restore it from a copy.`);
  }
  return journalFrom(data, source);
}

/** Sends a "change" event whenever the journal changes, here or in another tab. */
class Book extends EventTarget {
  #unstored = new Map(); // what the browser would not take, which lasts only as long as this page
  #downloaded;

  constructor() {
    super();
    this.canStore = Boolean(stored((storage) => (storage.setItem("delegation-lab:trial", "x".repeat(5000)), true)));
    stored((storage) => storage.removeItem("delegation-lab:trial"));
    // "pageshow" is for the Back button, which can bring a page back without loading it.
    for (const name of ["storage", "pageshow"]) addEventListener(name, () => this.dispatchEvent(new Event("change")));
  }

  get text() {
    return this.#get(JOURNAL_KEY);
  }

  /** Whether leaving the page would lose an answer. */
  get atRisk() {
    return this.#unstored.has(JOURNAL_KEY) && this.#downloaded !== this.text && answerCount(this.read()) > 0;
  }

  read() {
    try {
      return this.text === null ? emptyJournal() : parsedJournal(this.text, "this browser's copy");
    } catch (error) {
      const remedy = "It is untouched. Download it, and then clear this site's data in your browser to start anew.";
      throw new Refusal(`${error.message} ${remedy}`);
    }
  }

  noteDownload() {
    this.#downloaded = this.text;
  }

  /** `answers` are in the order of the quiz's questions. Their wording is kept too, for a class report. */
  lock(quiz, answers, givenReason = "") {
    const reason = checkedText(givenReason, "reason");
    this.#edit((journal) => {
      const at = new Date().toISOString();
      const seen = { result_seen: journal.seen.includes(quiz.id), reason, result_opened: wasOpened(journal, quiz.id) ?? undefined };
      quiz.questions.forEach(({ id, prompt, labels }, index) => {
        const attempt = { answer: answers[index], at, ...seen };
        const entry = (journal.answers[id] ??= { first: attempt, latest: attempt, result: null });
        if (entry.latest.answer !== attempt.answer || entry.latest.reason !== reason) entry.latest = attempt;
        entry.question = prompt;
        entry.labels = Object.keys(labels).length ? labels : undefined;
      });
    });
  }

  /** The quiz's result has been unfolded. `results` are by question. */
  markOpened(quizId, results = {}) {
    this.#edit((journal) => {
      noteResult(journal, quizId, true);
      for (const [id, result] of Object.entries(results)) {
        if (journal.answers[id]) setResults(journal.answers[id], earliestResult(journal.answers[id]), result);
      }
    });
  }

  setName(name) {
    this.#edit((journal) => {
      journal.name = checkedText(name, "name") || null;
    });
  }

  /** Take in a downloaded journal, and its identity. Keep a copy of what was here, and say what changed. */
  merge(other) {
    return this.#edit((journal) => {
      const before = journalText(journal);
      journal.student_id = other.student_id;
      journal.name = other.name || journal.name;
      absorb(journal, other);
      if (journalText(journal) === before) return "Everything in it was here already.";
      this.#keepCopy(before, false);
      return changes(parsedJournal(before, ""), journal).join(" ");
    });
  }

  /** Put another student's journal, or a new one, in this one's place. Nothing of this one is carried over. */
  replace(other = emptyJournal()) {
    this.#edit((journal) => {
      this.#keepCopy(journalText(journal), true);
      Object.assign(journal, { opened: undefined }, other);
    });
  }

  /** The copy that the latest load or replacement kept, unless that has been undone. */
  get lastLoad() {
    return this.#copies().at(-1);
  }

  /** After a merge, whatever was answered since then stays answered. */
  undoLoad() {
    this.#edit((journal) => {
      const copies = this.#copies();
      const { at, text, replaced } = copies.pop();
      const restored = parsedJournal(text, "the copy from before the load");
      if (!replaced) carryOver(journal, restored, at); // or those answers would be another student's
      Object.assign(journal, restored);
      this.#set(COPIES_KEY, JSON.stringify(copies));
    });
  }

  #keepCopy(text, replaced) {
    const copies = [...this.#copies(), { at: new Date().toISOString(), text, replaced }];
    this.#set(COPIES_KEY, JSON.stringify(copies.slice(-MAX_COPIES)));
  }

  #copies() {
    return JSON.parse(this.#get(COPIES_KEY) ?? "[]");
  }

  #edit(change) {
    const journal = this.read();
    const before = journalText(journal);
    const outcome = change(journal);
    if (journalText(journal) !== before) this.#set(JOURNAL_KEY, journalText(journal));
    queueMicrotask(() => this.dispatchEvent(new Event("change")));
    return outcome;
  }

  #get(key) {
    return this.#unstored.get(key) ?? stored((storage) => storage.getItem(key)) ?? null;
  }

  #set(key, text) {
    if (!this.#unstored.has(key) && stored((storage) => (storage.setItem(key, text), true))) return;
    this.#unstored.set(key, text);
    this.canStore = false;
  }
}

// Setting the student's own answers into the results that were computed beforehand. All of it goes in as text.

/** Show the parts whose condition holds, and fill the slots. Parts that `values` does not name are left alone. */
function present(root, values) {
  for (const part of root.querySelectorAll("[data-when]")) {
    if (part.dataset.when in values) part.hidden = !values[part.dataset.when];
  }
  for (const slot of root.querySelectorAll("[data-slot]")) {
    if (slot.dataset.slot in values) slot.textContent = values[slot.dataset.slot];
  }
}

function labelOf(labels, answer) {
  return Object.hasOwn(labels, answer) ? labels[answer] : String(answer);
}

function drawQuestion(card, { labels, result }, entry) {
  const [answer, first] = [entry?.latest.answer, entry?.first.answer];
  const choices = Object.keys(labels).map((id) => [`chose:${id}`, answer === id]);
  present(card, {
    ...Object.fromEntries(choices),
    answered: entry,
    unanswered: !entry,
    right: answer === result,
    wrong: entry && answer !== result,
    changed: answer !== first,
    low: typeof answer === "number" && answer < result,
    high: typeof answer === "number" && answer > result,
    answer: entry ? labelOf(labels, answer) : "",
    first: entry ? labelOf(labels, first) : "",
  });
}

function setUpReveal(root) {
  const quiz = JSON.parse(root.dataset.reveal);
  const cards = root.querySelectorAll("[data-question]");
  let recordedFor;
  return (journal) => {
    const entries = entriesOf(quiz, journal);
    const matched = (attempt) => quiz.questions.filter(({ result }, n) => entries[n]?.[attempt].answer === result).length;
    const [atFirst, now, reason] = [matched("first"), matched("latest"), entries.find(Boolean)?.latest.reason ?? ""];
    present(root, { any: entries.some(Boolean), atFirst, now, revised: now !== atFirst, reasoned: reason, reason });
    quiz.questions.forEach((question, n) => drawQuestion(cards[n], question, entries[n]));

    // Once for each attempt: two tabs with different results would otherwise overwrite each other for ever.
    const attempts = JSON.stringify(entries.map((entry) => [entry?.first, entry?.latest]));
    if (!entries.every(Boolean) || root.closest("[hidden]") || attempts === recordedFor) return;
    recordedFor = attempts;
    book.markOpened(quiz.id, Object.fromEntries(quiz.questions.map(({ id, result }) => [id, result])));
  };
}

/** A fold that opens when its quiz is locked. Opening it sooner is recorded as a look. */
function setUpGate(root, quiz) {
  const fold = root.querySelector("details");
  let wasLocked = false;
  fold.addEventListener("toggle", () => fold.open && !wasLocked && book.markOpened(quiz.id));
  return (journal) => {
    const locked = entriesOf(quiz, journal).every(Boolean);
    if (locked !== wasLocked) fold.open = wasLocked = locked;
    root.classList.toggle("dl-unfolded", locked);
  };
}

function setUpScore(root) {
  const { prefix, labels, operators } = JSON.parse(root.dataset.score);
  return (journal) => {
    const rounds = Object.entries(journal.answers).filter(([id, { result }]) => id.startsWith(prefix) && result !== null);
    const matched = rounds.filter(([, { first, result }]) => first.answer === result).length;
    present(root, { unplayed: !rounds.length, played: rounds.length, matched });
    const table = root.querySelector("tbody");
    table?.replaceChildren();
    for (const [id, { first, result }] of table ? rounds : []) {
      const row = table.insertRow();
      const outcome = [labelOf(labels, first.answer), labelOf(labels, result), first.answer === result ? "yes" : "no"];
      const [, operator, position, target] = id.split(".");
      for (const [column, text] of [labelOf(operators, operator), position, target, ...outcome].entries()) {
        const cell = Object.assign(row.insertCell(), { textContent: text });
        cell.dataset.column = root.querySelectorAll("th")[column].textContent;
      }
    }
  };
}

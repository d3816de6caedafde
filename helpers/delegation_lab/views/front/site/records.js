// What a journal holds: the browser's twin of lessons/predictions/records.py. The tests give both the same cases.
// A field that is undefined was not recorded, and is left out of the file.

const KIND = "delegation-lab-journal";
const FORMAT = 1;
const TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.(\d+))?(?:Z|[+-]\d\d:?\d\d)$/i;

/** Something that the student can put right. */
class Refusal extends Error {}

/** With no inherited keys, so that a file may use any text as one. */
function dictionary(pairs = []) {
  return Object.assign(Object.create(null), Object.fromEntries(pairs));
}

function counted(count, thing) {
  return count === 1 ? `1 ${thing}` : `${count.toLocaleString("en")} ${thing}s`;
}

/** Python records microseconds, which a Date would drop. */
function microseconds(time) {
  const fraction = (TIME.exec(time)[1] ?? "").padEnd(6, "0").slice(0, 6);
  return Date.parse(time.toUpperCase().replace(" ", "T").replace(/\.\d+/, "")) * 1000 + Number(fraction);
}

function emptyJournal() {
  const bytes = crypto.getRandomValues(new Uint8Array(16)); // randomUUID needs HTTPS
  const digits = [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const id = digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return { kind: KIND, format: FORMAT, student_id: id, name: null, answers: dictionary(), seen: [] };
}

const is = {
  text: (value) => typeof value === "string" && !/\p{Cs}/u.test(value),
  flag: (value) => typeof value === "boolean",
  object: (value) => typeof value === "object" && value !== null && !Array.isArray(value),
  answer: (value) => is.text(value) || Number.isInteger(value),
  time: (value) => is.text(value) && TIME.test(value) && !Number.isNaN(microseconds(value)),
  optional: (test) => (value) => value === undefined || test(value),
  nullable: (test) => (value) => value === undefined || value === null || test(value),
  each: (test) => (value) => is.object(value) && Object.keys(value).every(is.text) && Object.values(value).every(test),
};

/** A checked copy of a journal, without any keys that this release does not know. */
function journalFrom(data, source) {
  if (!is.object(data) || data.kind !== KIND) {
    throw new Refusal(`\`${source}\` is not a Delegation Lab journal. Choose a predictions.json.`);
  }
  if (Number.isInteger(data.format) && data.format > FORMAT) {
    throw new Refusal(`\`${source}\` was written by a newer Delegation Lab. Upgrade to open it.`);
  }
  const field = (record, key, test) => {
    if (test(record[key])) return record[key];
    throw new Refusal(`The journal \`${source}\` is damaged (at \`${key}\`). Restore it from a copy.`);
  };
  const copy = (found) => found && dictionary(Object.entries(found));
  const attempt = (given) => ({
    answer: field(given, "answer", is.answer),
    at: field(given, "at", is.time),
    result_seen: field(given, "result_seen", is.flag),
    reason: field(given, "reason", is.optional(is.text)) ?? "",
    result_opened: field(given, "result_opened", is.nullable(is.flag)),
  });
  const entry = (given) => ({
    first: attempt(field(given, "first", is.object)),
    latest: attempt(field(given, "latest", is.object)),
    result: field(given, "result", is.nullable(is.answer)) ?? null,
    first_result: field(given, "first_result", is.optional(is.answer)),
    question: field(given, "question", is.optional(is.text)),
    labels: copy(field(given, "labels", is.optional(is.each(is.text)))),
  });
  const answers = field(data, "answers", is.optional(is.each(is.object))) ?? {};
  return {
    kind: KIND,
    format: field(data, "format", is.optional(Number.isInteger)) ?? FORMAT,
    student_id: field(data, "student_id", (id) => is.text(id) && id !== ""),
    name: field(data, "name", is.nullable(is.text)) ?? null,
    answers: dictionary(Object.entries(answers).map(([id, given]) => [id, entry(given)])),
    seen: [...(field(data, "seen", is.optional((ids) => Array.isArray(ids) && ids.every(is.text))) ?? [])],
    opened: copy(field(data, "opened", is.optional(is.each(is.flag)))),
  };
}

function journalText(journal) {
  return `${JSON.stringify(journal, null, 2)}\n`;
}

/** Null if a release that kept no such record displayed the result. */
function wasOpened(journal, quizId) {
  return journal.opened?.[quizId] ?? (journal.seen.includes(quizId) ? null : false);
}

/** The quiz's result has been displayed: unfolded, folded, or (null) nobody knows which. */
function noteResult(journal, quizId, opened) {
  const known = [wasOpened(journal, quizId), opened];
  const states = Object.entries(journal.opened ?? {}).filter(([id]) => id !== quizId);
  if (known.includes(true) || !known.includes(null)) states.push([quizId, known.includes(true)]);
  journal.seen = [...new Set([...journal.seen, quizId])].sort();
  journal.opened = states.length ? dictionary(states.sort(([a], [b]) => (a < b ? -1 : 1))) : undefined;
}

function earliestResult(entry) {
  return entry.first_result ?? entry.result;
}

function setResults(entry, earliest, latest) {
  entry.result = latest ?? earliest;
  entry.first_result = earliest === null || earliest === entry.result ? undefined : earliest;
}

/** For a download. Of the student's name it keeps letters and digits, in any script. */
function fileName(journal) {
  const words = (journal.name ?? "").normalize("NFKC").match(/[\p{L}\p{N}]+/gu) ?? [];
  const name = [...words.join("-")].slice(0, 40).join("").replace(/-$/, "");
  const student = journal.student_id.replace(/[^0-9A-Za-z]/g, "").slice(0, 8);
  return `${["predictions", name, student].filter(Boolean).join("-")}.json`;
}

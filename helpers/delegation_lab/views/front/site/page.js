// Bringing a page of the site to life. WIDGETS has the same forms that a notebook shows.

const MODELS = { form: formModel, journal: journalModel, playground: playgroundModel };
const NO_STORAGE =
  "This browser cannot store anything for this site, so answers last only until you leave or reload this page. " +
  "Download your predictions at the end of each page, or allow this site to keep data.";

const all = (selector) => [...document.querySelectorAll(selector)];
const quizzes = new Map();

for (const el of all("[data-widget]")) {
  const settings = JSON.parse(el.dataset.settings);
  if (el.dataset.widget === "form") quizzes.set(settings.id, settings);
  const model = { get() {}, on() {}, ...MODELS[el.dataset.widget](settings) };
  const widget = WIDGETS[el.dataset.widget]();
  widget.initialize({ model });
  widget.render({ model, el });
}

const drawings = [
  ...all("[data-gate]").map((root) => setUpGate(root, quizzes.get(root.dataset.gate))),
  ...all("[data-reveal]").map(setUpReveal),
  ...all("[data-score]").map(setUpScore),
];

function warnOfNoStorage() {
  for (const el of all("[data-widget]:not(:has(> [role=alert]))")) {
    const warning = Object.assign(document.createElement("div"), { className: "dl-callout dl-warning", textContent: NO_STORAGE });
    warning.setAttribute("role", "alert");
    el.prepend(warning);
  }
}

function drawPage() {
  if (!book.canStore) warnOfNoStorage();
  let journal;
  try {
    journal = book.read();
  } catch {
    return; // each form says why
  }
  for (const draw of drawings) draw(journal);
}

book.addEventListener("change", drawPage);
addEventListener("beforeunload", (event) => book.atRisk && event.preventDefault());
drawPage();

// What the forms have in common: their keys, their drafts and their messages.

const GO_ON = "To go on, run the cells from the top of the notebook down to this one.";

/** An anywidget whose HTML is a form. `setUp` gives it its behaviour. */
function formWidget(setUp) {
  return () => {
    let link;
    return {
      initialize({ model }) {
        link = new Link(model);
      },
      render({ model, el, signal }) {
        // Made by a template that escapes its text. A page of the site has it already.
        if (model.get("html")) el.innerHTML = model.get("html");
        if (el.classList.contains("jupyter-widgets-disconnected")) link.lose();
        const form = el.querySelector("form");
        form.addEventListener("submit", (event) => event.preventDefault());
        form.addEventListener("keydown", keepKey);
        const draw = setUp(form, link, model, signal);
        link.addEventListener("change", draw, { signal });
        draw();
      },
    };
  };
}

/** Outside a text field, JupyterLab takes letters and arrows for commands; anywhere, Shift+Enter reruns the cell. */
function keepKey(event) {
  const { key, target, currentTarget: form } = event;
  const command = event.ctrlKey || event.metaKey || event.altKey;
  const runsCell = key === "Enter" && (command || event.shiftKey);
  if (key === "Escape" || (command && key.toLowerCase() === "s")) return;
  if (runsCell && form.classList.contains("dl-done")) return;
  event.stopPropagation();
  if (runsCell && !target.matches("textarea")) {
    event.preventDefault();
    form.dispatchEvent(new Event("dl-run"));
  } else if (target.type === "radio" && !command) {
    const choice = [...form.elements].find((e) => e.name === target.name && e.dataset.letter === key.toUpperCase());
    choice?.focus();
    choice?.click();
  }
}

function fieldsOf(form) {
  return [...form.querySelectorAll("input, textarea, select")];
}

/** By field name, in order. A group with nothing chosen is "". */
function valuesOf(form) {
  return Object.fromEntries(fieldsOf(form).map(({ name }) => [name, form.elements[name].value]));
}

function fill(form, values) {
  for (const field of fieldsOf(form)) {
    const value = values[field.name] ?? "";
    if (field.type === "radio") field.checked = field.value === value;
    else if (field.value !== value) field.value = value;
  }
}

const DRAFTS_DROPPED = "delegation-lab:drafts-dropped";

function draftPrefix() {
  const page = location.pathname.split(/\/(?:lab|doc|notebooks)(?:\/|$)/)[0]; // on a hub, it names the student
  return `delegation-lab:draft:${page.replace(/\/[^/]*\.html$/, "")}:`;
}

/** When the journal becomes another student's. */
function dropDrafts() {
  const keys = (stored(Object.keys) ?? []).filter((key) => key.startsWith(draftPrefix()));
  for (const key of keys) stored((storage) => storage.removeItem(key));
  dispatchEvent(new Event(DRAFTS_DROPPED));
}

/** Kept in the browser, so that it outlasts the cell, the kernel and the page. Every tab shares it. */
function draftOf(form) {
  const key = draftPrefix() + form.dataset.draft;
  return {
    onChangeElsewhere(action, signal) {
      addEventListener("storage", (event) => event.key === key && action(), { signal });
      addEventListener(DRAFTS_DROPPED, action, { signal });
    },
    read: () => stored((storage) => JSON.parse(storage.getItem(key))),
    write: (draft) => stored((storage) => storage.setItem(key, JSON.stringify(draft))),
    clear: () => stored((storage) => storage.removeItem(key)),
  };
}

/** Unlike `disabled`, this leaves the keyboard's focus on the button. */
function allow(button, allowed) {
  button.setAttribute("aria-disabled", !allowed);
}

function onPress(button, action) {
  button.addEventListener("click", (event) => button.getAttribute("aria-disabled") !== "true" && action(event));
}

/** Show a message, in which `backticks` mark code. A screen reader announces it. */
function say(form, message, warning = false) {
  const status = form.querySelector("[role=status]");
  status.className = warning && message ? "dl-callout dl-warning" : "";
  if (status.dataset.message === message) return;
  status.dataset.message = message;
  const code = (text) => Object.assign(document.createElement("code"), { textContent: text });
  status.replaceChildren(...message.split(/`([^`]+)`/).map((text, index) => (index % 2 ? code(text) : text)));
}

function waitingFor(link) {
  return link.offline ? "the connection to the server is back" : "the kernel is free";
}

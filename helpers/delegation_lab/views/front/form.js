// The prediction form of views/form.py. `link.state` is what the journal holds; a draft lies over it.

export default formWidget((form, link, _model, signal) => {
  const { lock, change, keep } = form.elements;
  const drafts = draftOf(form);
  let basis; // the journal's answers when the fields were filled. A draft made over others is out of date.
  let editing = false;
  let saving = false;
  let unsaved = false; // the kernel went while a lock was waiting
  let problem = "";

  function restore(draft) {
    basis = JSON.stringify(link.state.values);
    const differs = ([name, value]) => value !== (link.state.values[name] ?? "");
    editing = draft?.basis === basis && Object.entries(draft.values).some(differs);
    problem = "";
    fill(form, editing ? draft.values : link.state.values);
  }

  function dropDraft() {
    drafts.clear();
    restore();
  }

  /** The journal's answers have changed. Another tab may have a draft over the new ones already. */
  function catchUp() {
    if (basis !== undefined && drafts.read()?.basis === basis) drafts.clear();
    restore(drafts.read());
  }

  function message(locked) {
    if (link.gone) {
      const what = locked
        ? "Your prediction is saved."
        : `${unsaved ? "It stopped before your prediction was saved." : "No change can be saved now."} ` +
          "This browser keeps your draft.";
      return [`The kernel behind this form has stopped. ${what} ${GO_ON}`, !locked];
    }
    if (saving) return [`Locked. It will be saved as soon as ${waitingFor(link)}.`];
    if (problem || link.state.problem) return [problem || link.state.problem, true];
    if (locked) return [link.words.locked];
    if (link.offline) return ["There is no connection to the server, so nothing can be saved just now.", true];
    return [link.state.locked ? "Your first attempt stays in the journal." : ""];
  }

  function draw() {
    if (!link.state.problem && basis !== JSON.stringify(link.state.values)) catchUp();
    const locked = link.state.locked && !editing;
    const frozen = locked || saving || link.gone;
    for (const field of fieldsOf(form)) field.disabled = frozen;
    form.classList.toggle("dl-done", Boolean(locked || link.gone));
    lock.textContent = locked || saving ? "Locked" : "Lock in my prediction";
    allow(lock, !frozen);
    change.hidden = !locked || saving || link.gone;
    keep.hidden = !link.state.locked || frozen;
    say(form, ...message(locked));
  }

  /** Only `field` has changed here. The rest of the draft may be newer than what this form shows. */
  function edit(field) {
    const draft = drafts.read();
    if (draft && draft.basis === basis) fill(form, { ...draft.values, ...(field && { [field]: valuesOf(form)[field] }) });
    editing = true;
    problem = "";
    drafts.write({ basis, values: valuesOf(form) });
    draw();
  }

  /** The kernel checks again, but it may be busy for a minute. */
  function mistake(values) {
    const names = Object.keys(values).filter((name) => name !== "reason");
    const numbers = (wrong) => names.flatMap((name, index) => (wrong(name) ? [index + 1] : [])).join(", ");
    const blank = numbers((name) => !values[name].trim());
    const odd = numbers((name) => form.elements[name].type === "text" && !/^\p{Nd}+$/u.test(values[name].trim()));
    if (blank) return `Still to answer: question ${blank}. A guess is fine.`;
    return odd && `Question ${odd} needs a whole number, in digits.`;
  }

  onPress(lock, async () => {
    const values = valuesOf(form);
    problem = mistake(values);
    saving = !problem;
    draw();
    if (!saving) return;
    const reply = await link.ask("lock", { values, folds: openedFolds() });
    saving = false;
    unsaved = Boolean(reply.lost);
    problem = reply.error ?? "";
    if (!reply.error && !reply.lost) dropDraft();
    draw();
  });
  onPress(change, () => {
    edit();
    form.querySelector("input:checked, input[type=text]")?.focus({ preventScroll: true });
  });
  onPress(keep, ({ detail: clicks }) => {
    if (clicks > 1) return; // the end of a double click on "Change", whose place this takes
    dropDraft();
    draw();
    lock.focus();
  });
  form.addEventListener("input", ({ target }) => edit(target.name));
  drafts.onChangeElsewhere(() => {
    if (saving || link.state.problem) return;
    restore(drafts.read());
    draw();
  }, signal);
  form.addEventListener("dl-run", () => {
    if (!saving) problem = link.words.skipping;
    draw();
  });
  return draw;
});

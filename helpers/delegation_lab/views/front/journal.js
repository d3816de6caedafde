// The panel of views/journal_panel.py. The kernel reads the journal for each download, so none is stale.

const START_QUESTION =
  "Start a new journal, for another student? The answers here will no longer be shown. A copy of them is kept.";

export default formWidget((form, link) => {
  const { student, download, load, start, undo, file, replace, merge, fresh, cancel } = form.elements;
  const drafts = draftOf(form);
  let last = { message: form.querySelector("[role=status]").textContent };
  let typed = false; // the field holds a name that the journal may not have yet
  let working = ""; // what is waiting for the kernel
  let chosen; // the file that is being loaded

  function draw() {
    if (!typed) student.value = link.state.name;
    student.disabled = link.gone;
    for (const button of [download, load, start, undo]) allow(button, !link.gone && !working);
    start.hidden = !link.state.student;
    undo.hidden = !link.state.undo;
    undo.textContent = link.state.replaced ? "Go back to the previous journal" : "Undo the last load";
    fresh.hidden = last.question !== START_QUESTION;
    replace.hidden = merge.hidden = !fresh.hidden;
    form.classList.toggle("dl-done", !typed && !working);
    form.querySelector(".dl-summary").textContent = link.gone || link.offline ? "" : link.state.summary;
    form.querySelector(".dl-confirm").hidden = !last.question || Boolean(working) || link.gone;
    if (link.gone) {
      const remedy = "To download or load them, run the notebook's first code cell, and then this one.";
      say(form, `The kernel behind this panel has stopped. What you had saved is still in the journal. ${remedy}`, true);
    } else if (working) say(form, `${working} as soon as ${waitingFor(link)}.`);
    else if (link.offline) say(form, "There is no connection to the server, so nothing can be downloaded now.", true);
    else say(form, last.error ?? last.question ?? last.message ?? "", !last.message);
  }

  async function request(waiting, ...details) {
    working = waiting;
    draw();
    last = await link.ask(...details);
    working = "";
    draw();
    return last;
  }

  function save({ file: name, text }) {
    if (!name) return;
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function send(choice = {}) {
    return request("It will be loaded", "load", { file: chosen.name, ...choice }, [chosen.data]);
  }

  /** What the previous student typed, and did not lock, is not offered to the next. */
  function changeStudent(reply) {
    if (!reply.message) return;
    save(reply);
    typed = false;
    dropDrafts();
    draw();
  }

  async function saveName() {
    const name = student.value;
    const reply = await link.ask("name", { name });
    if (name === student.value && reply.message) {
      typed = false;
      drafts.clear();
    }
    if (!working && !last.question) last = reply;
    draw();
  }

  student.addEventListener("input", () => {
    typed = true;
    last = {};
    drafts.write({ basis: link.state.name, name: student.value });
    draw();
  });
  student.addEventListener("change", saveName);

  onPress(download, async ({ detail: clicks }) => {
    if (clicks > 1) return;
    save(await request("The download will start", "download", typed ? { name: student.value } : {}));
  });

  onPress(load, () => file.click());
  file.addEventListener("change", async () => {
    const [picked] = file.files;
    if (!picked) return;
    const limit = Number(file.dataset.limitMb);
    const data = picked.size <= limit * 1e6 && (await picked.arrayBuffer().catch(() => null));
    file.value = ""; // so that the same file can be chosen again
    if (data) {
      chosen = { name: picked.name, data };
      return send();
    }
    const fault = data === null ? "cannot be read" : `is over this panel's limit of ${limit} MB`;
    last = { error: `${picked.name} ${fault}. ${link.words.otherWayToLoad}` };
    draw();
  });
  onPress(undo, async ({ detail: clicks }) => {
    if (clicks > 1) return;
    const then = link.state.replaced ? changeStudent : save;
    then(await request("It will be undone", "undo", { kept: link.state.undo }));
    load.focus();
  });

  onPress(start, () => {
    last = { question: START_QUESTION };
    draw();
  });
  onPress(fresh, async () => {
    if (working) return;
    changeStudent(await request("It will be started", "start", { student: link.state.student }));
    student.focus();
  });
  onPress(replace, async () => !working && changeStudent(await send({ replace: true })));
  onPress(merge, () => !working && send({ merge: true }));
  onPress(cancel, () => {
    last = { message: "Nothing was changed." };
    draw();
    load.focus();
  });

  // A name that was typed just before the page was reloaded.
  const draft = drafts.read();
  if (draft && draft.basis === link.state.name && !link.gone) {
    typed = true;
    student.value = draft.name;
    saveName();
  }
  return draw;
});

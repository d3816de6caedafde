// The panel of views/journal_panel.py. The kernel reads the journal for each download, so none is stale.

export default formWidget((form, link) => {
  const { student, download, load, undo, file, merge, cancel } = form.elements;
  let last = { message: form.querySelector("[role=status]").textContent };
  let typed = false; // the field holds a name that the journal may not have yet
  let working = ""; // what is waiting for the kernel
  let chosen; // the file that is being loaded

  function draw() {
    if (!typed) student.value = link.state.name;
    student.disabled = link.gone;
    for (const button of [download, load, undo]) allow(button, !link.gone && !working);
    undo.hidden = !link.state.undo;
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

  async function send(confirmed) {
    await request("It will be loaded", "load", { file: chosen.name, merge: confirmed }, [chosen.data]);
  }

  student.addEventListener("input", () => {
    typed = true;
    last = {};
    draw();
  });
  student.addEventListener("change", async () => {
    const name = student.value;
    const reply = await link.ask("name", { name });
    if (name === student.value && reply.message) typed = false;
    if (!working && !last.question) last = reply;
    draw();
  });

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
      return send(false);
    }
    const fault = data === null ? "cannot be read" : `is over this panel's limit of ${limit} MB`;
    last = { error: `${picked.name} ${fault}. ${link.words.otherWayToLoad}` };
    draw();
  });
  onPress(undo, async ({ detail: clicks }) => {
    if (clicks > 1) return;
    save(await request("It will be undone", "undo", { kept: link.state.undo }));
    load.focus();
  });

  onPress(merge, () => !working && send(true));
  onPress(cancel, () => {
    last = { message: "Nothing was changed." };
    draw();
    load.focus();
  });
  return draw;
});

// The menus of exercises/playground.py.

export default formWidget((form, link, model, signal) => {
  const { play } = form.elements;
  const drafts = draftOf(form);
  let playing = false;
  let progress = "";
  let problem = "";

  function draw() {
    for (const field of fieldsOf(form)) field.disabled = playing || link.gone;
    allow(play, !playing && !link.gone);
    form.classList.toggle("dl-done", link.gone);
    if (link.gone) say(form, `The kernel behind these menus has stopped. Your score is kept. ${GO_ON}`, true);
    else if (playing) say(form, progress || `Locked. It will be compiled as soon as ${waitingFor(link)}.`);
    else say(form, problem || progress, Boolean(problem));
  }

  link.listen?.((message) => {
    if (playing) progress = message.progress ?? progress;
    draw();
  });
  form.addEventListener("input", ({ target }) => {
    if (target.matches("select")) fill(form, { ...valuesOf(form), prediction: "" });
    drafts.write(valuesOf(form));
    problem = progress = "";
    draw();
  });
  onPress(play, async () => {
    const values = valuesOf(form);
    playing = Object.values(values).every(Boolean);
    problem = playing ? "" : "Choose an operator and a prediction first.";
    progress = "";
    draw();
    if (!playing) return;
    const reply = await link.ask("play", values);
    playing = false;
    problem = reply.error ?? "";
    if (problem) progress = "";
    else if (!reply.lost) {
      drafts.clear();
      progress = "Done. The result is below.";
    }
    draw();
  });

  const restore = () => playing || fill(form, drafts.read() ?? valuesOf(form));
  drafts.onChangeElsewhere(restore, signal);
  restore();
  return draw;
});

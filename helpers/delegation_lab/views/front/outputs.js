// The invisible widget of views/outputs.py. It redraws ordinary outputs, and reports folds that are opened.

/** Each output of ours in the notebook's own model, which is what gets saved. */
function* ours(notebook) {
  for (const cell of notebook?.cells ?? []) {
    for (let index = 0; index < (cell.outputs?.length ?? 0); index++) {
      const mark = cell.outputs.get(index).metadata.delegation_lab;
      if (mark) yield { ...mark, replace: (output) => cell.outputs.set(index, output) };
    }
  }
}

export default {
  initialize({ model, signal }) {
    const link = new Link(model);
    const context = model.widget_manager?.context;

    link.listen(({ output }) => {
      const mark = output?.metadata.delegation_lab;
      for (const { id, version, replace } of mark ? ours(context?.model) : []) {
        if (id === mark.id && version < mark.version) replace(output);
      }
    });

    const report = ({ target }) => {
      const fold = target.closest?.("[data-dl-fold]");
      if (fold) link.ask("opened", { folds: [fold.dataset.dlFold] });
    };
    document.addEventListener("click", report, { signal });

    Promise.resolve(context?.ready).then(() => {
      const versions = Object.fromEntries([...ours(context?.model)].map(({ id, version }) => [id, version]));
      link.ask("catch_up", { versions });
      link.ask("opened", { folds: openedFolds() });
    });
  },
};

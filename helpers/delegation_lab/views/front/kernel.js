// Asking the kernel for something, and knowing when it is gone. The other end is views/widget.py.

/** Sends a "change" event whenever `state`, `gone` or `offline` changes. */
class Link extends EventTarget {
  gone = false;
  offline = false;
  words = {
    locked: "Locked and saved. Now run the next cell.",
    skipping: "Lock in your prediction first. To go on without one, click on the next cell.",
    otherWayToLoad: "If it is your journal, upload it and use `lab.journal(load=...)`.",
  };
  #model;
  #hearsState = false; // straight from the kernel. The model's copy may then be older.
  #waiting = new Map();

  constructor(model) {
    super();
    this.#model = model;
    this.state = model.get("state");
    model.on("change:state", () => this.#hearsState || this.#set({ state: model.get("state") }));
    this.#fromKernel(({ method, state }) => {
      if (method !== "update" || !state.state) return;
      this.#hearsState = true;
      this.#set({ state: state.state });
    });
    this.listen(({ id, reply }) => this.#settle(id, reply));
    model.on("comm:close", () => this.lose());

    // Only JupyterLab and Notebook have this. Elsewhere, a request that gets no reply shows the loss.
    const kernel = model.widget_manager?.kernel;
    kernel?.disposed?.connect(() => this.lose());
    kernel?.statusChanged?.connect((_, status) => {
      if (["starting", "restarting", "autorestarting", "terminating", "dead"].includes(status)) this.lose();
    });
    kernel?.connectionStatusChanged?.connect((_, status) => {
      this.#set({ offline: status !== "connected" });
      if (!this.offline) this.#waiting.forEach(({ send }) => send()); // the reply may have been lost
    });
    this.ask("state"); // it may have changed while this script was loading
  }

  /** `callback` may get a message twice. */
  listen(callback) {
    this.#model.on("msg:custom", callback);
    this.#fromKernel(({ method, content }) => method === "custom" && callback(content));
  }

  /**
   * If a widget takes over two seconds to load, as on a busy page, anywidget throws an error at every message for it.
   * That also stops the kernel's `iopubMessage` signal. `anyMessage` is sent earlier, as each message arrives.
   */
  #fromKernel(callback) {
    this.#model.widget_manager?.kernel?.anyMessage?.connect((_, { direction, msg: { header, content } }) => {
      const received = direction === "recv" && header.msg_type === "comm_msg";
      if (received && content.comm_id === this.#model.get("comm_id")) callback(content.data);
    });
  }

  /** Resolves to the reply, however long the kernel is busy; or to `{lost: true}`. */
  ask(action, args = {}, buffers = []) {
    if (this.gone) return Promise.resolve({ lost: true });
    const id = Math.random().toString(36).slice(2);
    const status = ({ content }) => {
      // A kernel that has finished with the request, and has not replied, is not the one that made this widget.
      if (content.execution_state === "idle") setTimeout(() => this.#waiting.has(id) && this.lose(), 5000);
    };
    const send = () => {
      try {
        this.#model.send({ id, action, arguments: args }, { iopub: { status } }, buffers);
      } catch {
        this.lose();
      }
    };
    return new Promise((resolve) => {
      this.#waiting.set(id, { resolve, send });
      send();
    });
  }

  lose() {
    this.#set({ gone: true });
    for (const id of [...this.#waiting.keys()]) this.#settle(id, { lost: true });
  }

  #settle(id, reply) {
    const request = this.#waiting.get(id);
    if (!request) return;
    this.#waiting.delete(id);
    if (reply.state) this.#set({ state: reply.state });
    request.resolve(reply);
  }

  #set(fields) {
    Object.assign(this, fields);
    this.dispatchEvent(new Event("change"));
  }
}

// A scrolling list that holds elements only for the rows near the view, whatever their heights.

const BLOCK = 25;
const USUAL_HEIGHT = 90;
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };

class LazyList {
  #items = [];
  #blocks = new Map();

  constructor(pane, draw) {
    this.pane = pane;
    this.draw = draw;
    this.observer = new IntersectionObserver(
      (entries) => entries.forEach(({ target, isIntersecting }) => (isIntersecting ? this.#fill(target) : this.#empty(target))),
      { root: pane, rootMargin: "1200px 0px" },
    );
    pane.addEventListener("keydown", (event) => this.#move(event));
    // Tab stops at the pane, and at the buttons of the row that the arrow keys have reached.
    pane.addEventListener("focusin", ({ target }) => {
      const row = target.closest("article");
      for (const button of pane.querySelectorAll("button")) button.tabIndex = row?.contains(button) ? 0 : -1;
    });
  }

  /** The first row in view, and how far down the pane it starts. */
  get place() {
    const top = this.pane.getBoundingClientRect().top;
    const isInView = (node) => node.getBoundingClientRect().bottom > top + 1;
    const block = [...this.#blocks.keys()].find(isInView);
    const offset = [...(block?.children ?? [])].findIndex(isInView);
    if (offset < 0) return [this.#blocks.get(block) ?? 0, 0];
    return [this.#blocks.get(block) + offset, block.children[offset].getBoundingClientRect().top - top];
  }

  goTo([index, offset]) {
    if (index < this.#items.length) this.#scroll(this.#row(index), offset);
  }

  show(items, ifEmpty) {
    this.observer.disconnect();
    this.observer.takeRecords();
    this.#items = items;
    this.#blocks.clear();
    for (let start = 0; start < items.length; start += BLOCK) {
      const block = element("div");
      block.style.height = `${Math.min(BLOCK, items.length - start) * USUAL_HEIGHT}px`;
      this.#blocks.set(block, start);
      this.observer.observe(block);
    }
    this.pane.replaceChildren(...(items.length ? this.#blocks.keys() : [element("p.empty", {}, ifEmpty)]));
    // At once, or a pane that takes its height from its rows would move all that is below it later.
    if (items.length) this.#fill(this.pane.firstChild);
    this.pane.scrollTop = 0;
  }

  /** Scrolls to the first item that passes a test, and gives its element. */
  reveal(test) {
    const index = this.#items.findIndex(test);
    if (index < 0) return null;
    const row = this.#row(index);
    this.#scroll(row.querySelector("mark.chosen") ?? row, this.pane.clientHeight / 3);
    return row;
  }

  #row(index) {
    const block = this.pane.children[Math.floor(index / BLOCK)];
    // The neighbours are drawn first, or their true heights would move the row once it is in view.
    for (const near of [block.previousElementSibling, block, block.nextElementSibling]) if (near) this.#fill(near);
    return block.children[index % BLOCK];
  }

  #scroll(target, offset) {
    this.pane.scrollTop += target.getBoundingClientRect().top - this.pane.getBoundingClientRect().top - offset;
  }

  /** A row that is taller than the pane scrolls to its end before the next is reached. */
  #move(event) {
    const [step, row] = [ARROWS[event.key], event.target.closest("article")];
    if (!step) return;
    const [frame, box] = [this.pane, row ?? this.pane].map((node) => node.getBoundingClientRect());
    const isInView = row && box.bottom > frame.top && box.top < frame.bottom;
    if (isInView && (step > 0 ? box.bottom > frame.bottom + 1 : box.top < frame.top - 1)) return;
    const index = isInView ? this.#blocks.get(row.parentNode) + [...row.parentNode.children].indexOf(row) + step : this.place[0];
    if (!this.#items[index]) return;
    event.preventDefault();
    this.#row(index).focus({ preventScroll: true });
    this.#row(index).scrollIntoView({ block: "nearest" });
  }

  #fill(block) {
    if (block.firstChild) return;
    const start = this.#blocks.get(block);
    block.append(...this.#items.slice(start, start + BLOCK).map((item, offset) => this.draw(item, start + offset)));
    block.style.height = "";
  }

  #empty(block) {
    if (!block.firstChild || block.contains(document.activeElement)) return;
    block.style.height = `${block.getBoundingClientRect().height}px`;
    block.replaceChildren();
  }
}

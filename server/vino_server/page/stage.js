// The picture: zooming, panning, drawing boxes and showing detections. Boxes are in the image's pixels.

import { maskPath } from "./masks.js";

const COLOURS = ["#22d3ee", "#fbbf24", "#a3e635", "#f472b6", "#a78bfa", "#fb923c", "#34d399", "#60a5fa"];
const CLICK_SLOP = 4;

export const colourOf = (labelId) => (labelId === null ? "#f87171" : COLOURS[labelId % COLOURS.length]);

const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const holds = ([x1, y1, x2, y2], [x, y]) => x1 <= x && x <= x2 && y1 <= y && y <= y2;

export class Stage {
  image = null;
  detections = [];
  selected = null;
  /** A box that is being drawn, or is waiting for its name or for the server. */
  draft = null;
  panning = false;
  #view = { scale: 1, x: 0, y: 0 };
  #hovered = null;
  #drag = null;

  /** `events` has box(box, negative), point(point), select(detection) and moved(). */
  constructor(canvas, events) {
    Object.assign(this, { canvas, events });
    new ResizeObserver(() => this.fit()).observe(canvas);
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("wheel", (event) => this.#zoom(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
  }

  show(image) {
    Object.assign(this, { image, detections: [], selected: null, draft: null });
    this.fit();
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    if (!this.image) return;
    const scale = 0.96 * Math.min(width / this.image.width, height / this.image.height);
    this.#view = { scale, x: (width - this.image.width * scale) / 2, y: (height - this.image.height * scale) / 2 };
    this.draw();
  }

  toScreen([x, y]) {
    return [x * this.#view.scale + this.#view.x, y * this.#view.scale + this.#view.y];
  }

  draw() {
    if (!this.image) return;
    const pen = this.canvas.getContext("2d");
    const { scale, x, y } = this.#view;
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.save();
    pen.transform(scale, 0, 0, scale, x, y);
    pen.drawImage(this.image, 0, 0);
    pen.globalAlpha = 0.38;
    for (const found of this.detections.filter((item) => item.mask)) {
      pen.fillStyle = colourOf(found.label_id);
      pen.fill((found.path ??= maskPath(found.mask)));
    }
    pen.restore();
    for (const found of this.detections) {
      this.#outline(pen, found.box, colourOf(found.label_id), [this.selected, this.#hovered].includes(found) ? 3 : 1.5);
    }
    if (this.detections.includes(this.#hovered)) this.#caption(pen, this.#hovered);
    pen.setLineDash([6, 4]);
    if (this.draft) this.#outline(pen, this.draft, "white", 2);
    this.events.moved();
  }

  #outline(pen, box, strokeStyle, lineWidth) {
    const [[left, top], [right, bottom]] = [this.toScreen(box), this.toScreen(box.slice(2))];
    Object.assign(pen, { strokeStyle, lineWidth }).strokeRect(left, top, right - left, bottom - top);
  }

  #caption(pen, found) {
    const [[left, top], text] = [this.toScreen(found.box), `${found.label} ${found.score.toFixed(2)}`];
    Object.assign(pen, { font: "600 12px system-ui", fillStyle: colourOf(found.label_id) });
    pen.fillRect(left - 1, top - 19, pen.measureText(text).width + 10, 18);
    pen.fillStyle = "black";
    pen.fillText(text, left + 4, top - 6);
  }

  #toImage({ offsetX, offsetY }) {
    const { scale, x, y } = this.#view;
    const within = (value, most) => Math.min(Math.max(value, 0), most);
    return [within((offsetX - x) / scale, this.image.width), within((offsetY - y) / scale, this.image.height)];
  }

  #under(point) {
    return this.detections.filter(({ box }) => holds(box, point)).sort((a, b) => area(a.box) - area(b.box))[0] ?? null;
  }

  #zoom(event) {
    event.preventDefault();
    const { scale, x, y } = this.#view;
    const factor = Math.min(Math.max(scale * Math.exp(-event.deltaY / 400), 0.02), 40) / scale;
    const [fromX, fromY] = [event.offsetX, event.offsetY];
    this.#view = { scale: scale * factor, x: fromX + (x - fromX) * factor, y: fromY + (y - fromY) * factor };
    this.draw();
  }

  #press(event) {
    if (!this.image) return;
    this.canvas.setPointerCapture(event.pointerId);
    const pans = this.panning || event.button !== 0;
    this.#drag = { pans, from: this.#toImage(event), x: event.offsetX, y: event.offsetY, view: this.#view, moved: false };
  }

  #move(event) {
    if (!this.image) return;
    const [drag, point] = [this.#drag, this.#toImage(event)];
    if (!drag) {
      if (this.#hovered === this.#under(point)) return;
      this.#hovered = this.#under(point);
    } else {
      const [dx, dy] = [event.offsetX - drag.x, event.offsetY - drag.y];
      drag.moved ||= Math.hypot(dx, dy) > CLICK_SLOP;
      if (drag.pans) this.#view = { ...drag.view, x: drag.view.x + dx, y: drag.view.y + dy };
      else if (drag.moved) this.draft = [Math.min, Math.max].flatMap((pick) => point.map((at, i) => pick(at, drag.from[i])));
    }
    this.draw();
  }

  #release(event) {
    const drag = this.#drag;
    this.#drag = null;
    if (!drag || drag.pans) return;
    if (drag.moved) this.events.box(this.draft, event.shiftKey);
    else if (event.shiftKey) this.events.point(drag.from);
    else this.events.select(this.#under(drag.from));
  }
}

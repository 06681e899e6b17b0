// Drawn trays of hardware, for a newcomer with no photo at hand.

/** @import { Rect } from "./geometry.js" */

const [WIDTH, HEIGHT, COLUMNS, ROWS] = [1120, 800, 7, 5];

/** @param {Path2D} path @param {number} corners @param {number} radius */
function polygon(path, corners, radius) {
  for (let corner = 0; corner < corners; corner++) {
    const angle = (2 * Math.PI * corner) / corners;
    path[corner ? "lineTo" : "moveTo"](radius * Math.cos(angle), radius * Math.sin(angle));
  }
  path.closePath();
}

/** @type {Record<string, {shades: string[], rings: number[][]}>} */
const PARTS = {
  washer: {
    shades: ["#f4f6f8", "#8d96a0"],
    rings: [
      [48, 40],
      [48, 18],
    ],
  },
  nut: {
    shades: ["#f3d98b", "#9a7426"],
    rings: [
      [6, 41],
      [48, 16],
    ],
  },
  screw: { shades: ["#7c8794", "#2d333b"], rings: [] },
};

/** @param {OffscreenCanvasRenderingContext2D} pen @param {string} label @param {number} angle */
function drawPart(pen, label, angle) {
  const { shades, rings } = PARTS[label];
  const shape = new Path2D();
  rings.forEach(([corners, radius]) => polygon(shape, corners, radius));
  if (!rings.length) {
    shape.roundRect(-48, -19, 15, 38, 4);
    for (let x = -33; x < 45; x += 6) shape.roundRect(x, -9, 6, 18, 3);
  }
  const turned = new Path2D();
  turned.addPath(shape, new DOMMatrix().rotate((angle * 180) / Math.PI));
  const gradient = (pen.fillStyle = pen.createLinearGradient(-35, -35, 35, 35));
  shades.forEach((shade, stop) => gradient.addColorStop(stop, shade));
  Object.assign(pen, { shadowColor: "#0008", shadowBlur: 7, shadowOffsetX: 3, shadowOffsetY: 4 });
  pen.fill(turned, "evenodd");
  Object.assign(pen, { shadowColor: "transparent", strokeStyle: "#0006" }).stroke(turned);
}

/** @param {string} name @param {number} seed */
async function tray(name, seed) {
  const random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  const canvas = new OffscreenCanvas(WIDTH, HEIGHT);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.fillStyle = "#27493f";
  pen.fillRect(0, 0, WIDTH, HEIGHT);
  for (let speck = 0; speck < 30000; speck++) {
    pen.fillStyle = speck % 2 ? "#ffffff0c" : "#00000014";
    pen.fillRect(random() * WIDTH, random() * HEIGHT, 3, 3);
  }
  /** @type {{label: string, rect: Rect}[]} */
  const marks = [];
  for (let cell = 0; cell < COLUMNS * ROWS; cell++) {
    if (random() < 0.15) continue;
    const label = Object.keys(PARTS)[Math.floor(random() * 3)];
    const x = ((cell % COLUMNS) + 0.32 + 0.36 * random()) * (WIDTH / COLUMNS);
    const y = (Math.floor(cell / COLUMNS) + 0.32 + 0.36 * random()) * (HEIGHT / ROWS);
    pen.setTransform(1, 0, 0, 1, x, y);
    drawPart(pen, label, random() * 2 * Math.PI);
    if (label !== "screw" && marks.filter((mark) => mark.label === label).length < 3) {
      marks.push({ label, rect: [x - 40, y - 40, x + 40, y + 40] });
    }
  }
  const data = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return { file: new File([data], name, { type: data.type, lastModified: 0 }), marks };
}

/** Each comes with example boxes for some washers and nuts. The screws are left for the user. */
export const sampleTrays = () =>
  Promise.all([1, 2, 3, 4, 5, 6].map((number) => tray(`tray-${number}.jpg`, 20261 * number)));

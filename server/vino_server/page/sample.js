// Two drawn trays of hardware, for a newcomer with no image at hand.

const [WIDTH, HEIGHT, COLUMNS, ROWS] = [1120, 800, 7, 5];

function polygon(path, corners, radius) {
  for (let corner = 0; corner < corners; corner++) {
    const angle = (2 * Math.PI * corner) / corners;
    path[corner ? "lineTo" : "moveTo"](radius * Math.cos(angle), radius * Math.sin(angle));
  }
  path.closePath();
}

const PARTS = {
  washer: { shades: ["#f4f6f8", "#8d96a0"], rings: [[48, 40], [48, 18]] },
  nut: { shades: ["#f3d98b", "#9a7426"], rings: [[6, 41], [48, 16]] },
  screw: { shades: ["#7c8794", "#2d333b"], rings: [] },
};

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
  pen.fillStyle = pen.createLinearGradient(-35, -35, 35, 35);
  shades.forEach((shade, stop) => pen.fillStyle.addColorStop(stop, shade));
  Object.assign(pen, { shadowColor: "#0008", shadowBlur: 7, shadowOffsetX: 3, shadowOffsetY: 4 });
  pen.fill(turned, "evenodd");
  Object.assign(pen, { shadowColor: "transparent", strokeStyle: "#0006" }).stroke(turned);
}

async function tray(name, seed) {
  const random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  const canvas = new OffscreenCanvas(WIDTH, HEIGHT);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#27493f";
  pen.fillRect(0, 0, WIDTH, HEIGHT);
  for (let speck = 0; speck < 30000; speck++) {
    pen.fillStyle = speck % 2 ? "#ffffff0c" : "#00000014";
    pen.fillRect(random() * WIDTH, random() * HEIGHT, 3, 3);
  }
  const marks = [];
  for (let cell = 0; cell < COLUMNS * ROWS; cell++) {
    const label = Object.keys(PARTS)[Math.floor(random() * 3)];
    const x = ((cell % COLUMNS) + 0.32 + 0.36 * random()) * (WIDTH / COLUMNS);
    const y = (Math.floor(cell / COLUMNS) + 0.32 + 0.36 * random()) * (HEIGHT / ROWS);
    pen.setTransform(1, 0, 0, 1, x, y);
    drawPart(pen, label, random() * 2 * Math.PI);
    if (label !== "screw" && marks.filter((mark) => mark.label === label).length < 3) {
      marks.push({ label, box: [x - 40, y - 40, x + 40, y + 40] });
    }
  }
  return { file: new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 })], name), marks };
}

/** The first tray comes with example boxes for its washers and nuts. The screws are left for the user. */
export const sampleTrays = () => Promise.all([tray("tray-1.jpg", 20261), tray("tray-2.jpg", 77813)]);

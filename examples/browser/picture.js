// A square canvas that holds a picture as the network expects it: grey, and light on dark.

const SIDE = 28;
const BRUSH_PIXELS = 3;
// Darker than this, a pixel counts as background.
const FAINT = 0.02;

export class Picture {
  #context;
  #size;

  constructor(canvas) {
    this.#context = canvas.getContext("2d", { willReadFrequently: true });
    this.#size = canvas.width;
    this.clear();
  }

  clear() {
    this.#fill("black");
  }

  /** Paints a stroke between two points of the canvas. */
  stroke(from, to) {
    const context = this.#context;
    context.strokeStyle = "#ccc";
    context.lineCap = "round";
    context.lineWidth = (BRUSH_PIXELS * this.#size) / SIDE;
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
  }

  /** Fits an image in, and inverts it if its background is light or transparent. */
  show(image) {
    const context = this.#context;
    const scale = this.#size / Math.max(image.width, image.height);
    const size = [image.width * scale, image.height * scale];
    const box = [...size.map((length) => (this.#size - length) / 2), ...size];
    const draw = (background) => {
      this.#fill(background);
      context.imageSmoothingEnabled = scale < 1;
      context.drawImage(image, ...box);
    };
    draw("white");
    if (this.#cornerBrightness(...box) > 0.5) this.#fill("white", "difference");
    else draw("black");
    this.#fill("black", "saturation");
  }

  /** The mean brightness of each of 28 x 28 cells, from 0 to 1; null if all is background. */
  pixels() {
    const size = this.#size;
    const cell = size / SIDE;
    const { data } = this.#context.getImageData(0, 0, size, size);
    const means = new Float32Array(SIDE * SIDE);
    for (let y = 0; y < size; ++y) {
      for (let x = 0; x < size; ++x) {
        const index = Math.floor(y / cell) * SIDE + Math.floor(x / cell);
        means[index] += data[4 * (y * size + x)] / (255 * cell * cell);
      }
    }
    return means.some((mean) => mean > FAINT) ? means : null;
  }

  #cornerBrightness(left, top, width, height) {
    const corners = [left + 1, left + width - 2].flatMap((x) =>
      [top + 1, top + height - 2].map((y) => this.#context.getImageData(x, y, 1, 1).data[1]),
    );
    return corners.reduce((a, b) => a + b) / (255 * corners.length);
  }

  #fill(colour, blend = "source-over") {
    const context = this.#context;
    context.save();
    context.fillStyle = colour;
    context.globalCompositeOperation = blend;
    context.fillRect(0, 0, this.#size, this.#size);
    context.restore();
  }
}

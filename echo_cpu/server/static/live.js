// Plays PCM as it arrives, and keeps only what has not been played yet.

const RATE = 24000;
const SCHEDULED_SECONDS = 10; // the rest waits as 16-bit samples, at half the size

export class LivePlayer {
  #context = new AudioContext({ sampleRate: RATE }); // at another rate, each join would click
  #waiting = [];
  #end = 0; // of what is scheduled, on the context's clock
  #scheduled = 0; // seconds
  received = 0; // seconds
  paused = false;

  /** Seconds played. */
  get position() {
    return this.#scheduled - Math.min(this.#scheduled, Math.max(0, this.#end - this.#context.currentTime));
  }

  get drained() {
    return !this.#waiting.length && this.#context.currentTime >= this.#end;
  }

  add(bytes) {
    if (!bytes.length) return;
    this.#waiting.push(new Int16Array(bytes.buffer));
    this.received += bytes.length / 2 / RATE;
    this.#schedule();
  }

  toggle() {
    this.paused = !this.paused;
    (this.paused ? this.#context.suspend() : this.#context.resume()).catch(() => {}); // it may be closed meanwhile
  }

  close() {
    this.#waiting = [];
    this.#context.close();
  }

  #schedule() {
    const context = this.#context;
    while (this.#waiting.length && this.#end < context.currentTime + SCHEDULED_SECONDS) {
      const samples = Float32Array.from(this.#waiting.shift(), (sample) => sample / 32768);
      const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
      buffer.copyToChannel(samples, 0);
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      source.onended = () => this.#schedule();
      if (this.#end <= context.currentTime) this.#end = Math.ceil((context.currentTime + 0.1) * RATE) / RATE;
      source.start(this.#end);
      this.#end += buffer.duration;
      this.#scheduled += buffer.duration;
    }
  }
}

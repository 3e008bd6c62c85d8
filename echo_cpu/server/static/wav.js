/** A streamed WAV header cannot know its lengths, and some editors insist on them. */
export async function withLengths(parts) {
  const whole = new Blob(parts);
  const header = new DataView(await whole.slice(0, 512).arrayBuffer());
  for (let at = 12; at + 8 <= header.byteLength; ) {
    if (header.getUint32(at) === 0x64617461 /* "data" */) {
      header.setUint32(4, whole.size - 8, true);
      header.setUint32(at + 4, whole.size - at - 8, true);
      break;
    }
    at += 8 + 2 * Math.ceil(header.getUint32(at + 4, true) / 2);
  }
  return [header, whole.slice(512)];
}

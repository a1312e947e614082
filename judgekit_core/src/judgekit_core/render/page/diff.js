// Finds where two texts, or two lists, differ.

const MAX_DIFF_CELLS = 2_000_000;
const TOKEN = /\p{Script=Han}|[\p{L}\p{M}\p{N}_]+|[^\S\n]+|[^]/gu;

// The stretches outside a longest common subsequence, as [startA, endA, startB, endB].
function hunks(a, b) {
  let start = 0, endA = a.length, endB = b.length;
  while (start < endA && start < endB && a[start] === b[start]) start++;
  while (endA > start && endB > start && a[endA - 1] === b[endB - 1]) endA--, endB--;
  const rows = endA - start, columns = endB - start, width = columns + 1;
  if (!rows && !columns) return [];
  if (rows * columns > MAX_DIFF_CELLS) return [[start, endA, start, endB]];
  const common = new Uint16Array((rows + 1) * width);
  for (let i = rows - 1; i >= 0; i--) {
    for (let j = columns - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = a[start + i] === b[start + j]
        ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const found = [];
  let i = 0, j = 0, open = null;
  while (i < rows || j < columns) {
    if (i < rows && j < columns && a[start + i] === b[start + j]) {
      open = null, i++, j++;
      continue;
    }
    if (!open) found.push(open = [start + i, start + i, start + j, start + j]);
    if (j === columns || (i < rows && common[(i + 1) * width + j] >= common[i * width + j + 1])) open[1] = start + ++i;
    else open[3] = start + ++j;
  }
  return found;
}

// `hunks` of two texts that `split` cuts into pieces, in character offsets.
function textHunks(a, b, split) {
  const pieces = [split(a), split(b)];
  const [inA, inB] = pieces.map((list) => {
    let offset = 0;
    return [0, ...list.map((piece) => (offset += piece.length))];
  });
  return hunks(...pieces).map(([a0, a1, b0, b1]) => [inA[a0], inA[a1], inB[b0], inB[b1]]);
}

// The changed ranges of each text: by line, and then by word. An insertion is an empty range in the other.
function differences(a, b) {
  const [inA, inB] = [[], []];
  for (const [a0, a1, b0, b1] of textHunks(a, b, (text) => text.split(/(?<=\n)/))) {
    for (const hunk of textHunks(a.slice(a0, a1), b.slice(b0, b1), (text) => text.match(TOKEN) ?? [])) {
      // Changes with only a space or a comma between them read better as one.
      if (inA.length && /^[ ,]{0,2}$/.test(a.slice(inA.at(-1)[1], a0 + hunk[0]))) {
        [inA.at(-1)[1], inB.at(-1)[1]] = [a0 + hunk[1], b0 + hunk[3]];
      } else {
        inA.push([a0 + hunk[0], a0 + hunk[1]]);
        inB.push([b0 + hunk[2], b0 + hunk[3]]);
      }
    }
  }
  return [inA, inB];
}

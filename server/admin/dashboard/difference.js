// @ts-check

/** @typedef {{sign: ' ' | '+' | '-', text: string}} Line */

const CONTEXT = 2;
// The most pairs of lines to compare. Beyond it, everything after the first change is shown as replaced.
const MOST_PAIRS = 4_000_000;

/** Aligns the lines by their longest common subsequence. @param {string[]} old @param {string[]} fresh @returns {Line[]} */
function aligned(old, fresh) {
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(old.length * fresh.length > MOST_PAIRS ? 0 : fresh.length + 1));
  for (let i = old.length - 1; i >= 0 && common[0].length; --i) {
    for (let j = fresh.length - 1; j >= 0; --j) {
      common[i][j] = old[i] === fresh[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length;) {
    if (old[i] === fresh[j]) lines.push({ sign: ' ', text: old[i++] }), ++j;
    else if (j === fresh.length || (i < old.length && (common[i + 1][j] ?? 0) >= (common[i][j + 1] ?? 0))) lines.push({ sign: '-', text: old[i++] });
    else lines.push({ sign: '+', text: fresh[j++] });
  }
  return lines;
}

/** The lines that differ, with a few around them. Empty if there are none.
 * @param {string} before @param {string} after @returns {Line[]} */
export function differenceOf(before, after) {
  const [old, fresh] = [before, after].map((text) => text.replace(/^\uFEFF/, '').trimEnd().split(/\r?\n/));
  const lines = aligned(old, fresh);
  /** @param {number} index */
  const isNearChange = (index) => lines.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some((line) => line.sign !== ' ');
  if (lines.every((line) => line.sign === ' ')) return [];
  return lines.flatMap((line, index) => isNearChange(index) ? [line] : index === 0 || isNearChange(index - 1) ? [{ sign: ' ', text: '…' }] : []);
}

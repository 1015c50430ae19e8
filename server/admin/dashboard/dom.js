// @ts-check
// URLs and cookie names come from strangers, so text reaches the page only through `element`.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @param {string} text @param {string} [className] */
export const paragraph = (text, className = '') => element('p', className, text);

export const hasSelectedText = () => Boolean(getSelection()?.toString());

/** Replaces the children, except those that are unchanged or have selected text.
 * @param {string} id @param {Node[]} children */
export function show(id, children) {
  const old = [...byId(id).childNodes];
  old.slice(children.length).forEach((node) => node.remove());
  children.forEach((child, index) => {
    if (index >= old.length) byId(id).append(child);
    else if (!old[index].isEqualNode(child) && !(hasSelectedText() && getSelection()?.containsNode(old[index], true))) {
      old[index].replaceWith(child);
    }
  });
}

/** @param {string[]} header @param {(Node | string)[][]} rows @param {string} [whenEmpty] */
export function table(header, rows, whenEmpty = '') {
  if (!rows.length) return paragraph(whenEmpty, 'dim');
  /** @param {string} tag @param {(Node | string)[]} cells */
  const row = (tag, cells) => element('tr', '', ...cells.map((cell) => element(tag, '', cell)));
  return element('table', '', ...(header.length ? [row('th', header)] : []), ...rows.map((cells) => row('td', cells)));
}

/** @param {number} value */
export const number = (value) => value.toLocaleString('en', { maximumFractionDigits: Math.abs(value) < 10 ? 1 : 0 });

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** It never rounds to 0% or 100%. @param {number} part @param {number} whole */
export function percent(part, whole) {
  if (!whole) return '–';
  const share = 100 * part / whole;
  if (share > 99 && part < whole) return `${Math.min(Math.round(share * 10) / 10, 99.9).toFixed(1)}%`;
  return share > 0 && share < 1 ? 'under 1%' : `${Math.round(Math.min(share, 100))}%`;
}

/** @param {number | undefined} seconds */
export function duration(seconds) {
  if (seconds === undefined) return '–';
  const units = /** @type {[number, number, string][]} */ ([[172800, 86400, 'days'], [7200, 3600, 'h'], [120, 60, 'min'], [1, 1, 's']]);
  const [, size, unit] = units.find(([from]) => Math.abs(seconds) >= from) ?? [0, 0.001, 'ms'];
  return `${number(seconds / size)} ${unit}`;
}

/** @param {number} seconds */
export const ago = (seconds) => seconds < 2 ? 'just now' : `${duration(Math.round(seconds))} ago`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  return `${number(count / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

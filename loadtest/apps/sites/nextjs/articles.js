// One file for each article, in place of a database.
import fs from 'node:fs';
import path from 'node:path';

const file = (name) => path.join(process.env.SITE_FOLDER, 'articles', path.basename(name));

export const read = (name) => (fs.existsSync(file(name)) ? fs.readFileSync(file(name), 'utf8') : null);
export const write = (name, text) => fs.writeFileSync(file(name), text);
export const remove = (name) => fs.unlinkSync(file(name));

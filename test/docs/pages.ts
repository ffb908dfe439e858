import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const list = (folder: string) => readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`);

export const PAGES = ['README.md', ...list('docs'), ...list('examples').map((example) => `${example}/README.md`)]
  .filter((page) => page.endsWith('.md') && existsSync(join(ROOT, page)))
  .map((page) => ({ page, text: readFileSync(join(ROOT, page), 'utf8') }));

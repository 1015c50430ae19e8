// The middleware, under the name that it has from Next.js 16.
import fs from 'node:fs';
import { NextResponse } from 'next/server';
import { isEditor } from './session';

export const config = { matcher: ['/', '/articles/:name', '/archive/:name', '/desk', '/members'] };

export function proxy(request) {
  const { pathname } = request.nextUrl;
  const at = (path) => new URL(path, request.url);
  if (pathname.startsWith('/articles/')) {
    // Every request counts as a render, or Next.js's own cache would hide a herd.
    fs.appendFileSync(`${process.env.SITE_FOLDER}/renders`, `${pathname.split('/').pop()}\n`);
  }
  if (isEditor(request.cookies)) {
    return pathname === '/' ? NextResponse.rewrite(at('/home')) : NextResponse.next();
  }
  return ['/desk', '/members'].includes(pathname) ? NextResponse.redirect(at('/login')) : NextResponse.next();
}

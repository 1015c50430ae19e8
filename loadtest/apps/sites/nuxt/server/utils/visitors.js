import { createHmac } from 'node:crypto';

export const signed = (name) => `${name}.${createHmac('sha256', process.env.SITE_PASSWORD).update(name).digest('hex')}`;

// A member has a cookie, and a program has a key in one of two headers.
export function callerOf(event) {
  const proof = getCookie(event, 'nuxt-session') ?? getHeader(event, 'x-shop-access-key') ??
    getHeader(event, 'authorization')?.replace('Bearer ', '') ?? '';
  const [name] = proof.split('.');
  return proof === signed(name) ? name : null;
}

export async function readCheckedForm(event) {
  const form = await readBody(event);
  if (!form.token || form.token !== getCookie(event, 'csrf')) throw createError({ statusCode: 403 });
  return form;
}

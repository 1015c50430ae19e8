import fs from 'node:fs';

export function GET(request) {
  if (request.headers.get('Authorization') !== `Bearer ${process.env.SITE_PASSWORD}`) {
    return new Response(null, { status: 401 });
  }
  return new Response(fs.readFileSync(`${process.env.SITE_FOLDER}/export`));
}

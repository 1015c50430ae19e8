import { draftMode } from 'next/headers';

export async function GET(request) {
  if (request.nextUrl.searchParams.get('secret') !== process.env.SITE_PASSWORD) {
    return new Response(null, { status: 401 });
  }
  (await draftMode()).enable();
  return new Response('Drafts are on');
}

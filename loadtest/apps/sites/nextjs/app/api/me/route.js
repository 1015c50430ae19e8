export const GET = (request) => Response.json({ caller: request.headers.get('X-Caller') });

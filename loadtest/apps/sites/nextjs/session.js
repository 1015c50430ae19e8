export const SESSION = 'newsroom';

export const isEditor = (cookies) => cookies.get(SESSION)?.value === process.env.SITE_PASSWORD;

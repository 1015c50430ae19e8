export default defineEventHandler(async (event) => {
  const { name, password } = await readCheckedForm(event);
  if (password !== process.env.SITE_PASSWORD) return 'Wrong password';
  setCookie(event, 'nuxt-session', signed(name), { httpOnly: true });
  return sendRedirect(event, '/account', 303);
});

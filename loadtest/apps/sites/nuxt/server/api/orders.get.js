export default defineEventHandler((event) => {
  const name = callerOf(event);
  if (!name) throw createError({ statusCode: 401 });
  return [`An order of ${name}`];
});

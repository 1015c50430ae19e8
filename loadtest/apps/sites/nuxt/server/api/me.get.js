export default defineEventHandler((event) => ({ name: callerOf(event) }));

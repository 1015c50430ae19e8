export default defineEventHandler(async (event) => `Thanks, ${(await readCheckedForm(event)).name}`);

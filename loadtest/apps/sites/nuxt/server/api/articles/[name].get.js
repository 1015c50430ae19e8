export default defineEventHandler((event) => ({ text: `About the ${getRouterParam(event, 'name')}.` }));

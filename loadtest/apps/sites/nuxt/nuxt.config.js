export default defineNuxtConfig({
  compatibilityDate: '2026-01-01',
  telemetry: false,
  devtools: { enabled: false },
  css: ['~/assets/site.css'],
  routeRules: {
    '/offers': { swr: 60 },
    '/about': { headers: { 'cache-control': 'public, s-maxage=60' } },
  },
});

export default {
  experimental: { cpus: 1 },
  // A mistake: it asks to be shared, and names the user.
  headers: async () => [{ source: '/greeting', headers: [{ key: 'Cache-Control', value: 's-maxage=3600' }] }],
};

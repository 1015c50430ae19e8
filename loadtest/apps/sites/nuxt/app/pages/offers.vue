<template>
  <main>The offers, which Nuxt itself caches</main>
</template>

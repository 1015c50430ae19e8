<script setup>
const { data: me } = await useFetch('/api/me');
</script>

<template>
  <header>Hello {{ me.name ?? 'stranger' }}</header>
  <NuxtPage />
</template>

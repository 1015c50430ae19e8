<script setup>
const { data: orders, error } = await useFetch('/api/orders');
if (error.value) await navigateTo('/login');
</script>

<template>
  <main>{{ orders }}</main>
</template>

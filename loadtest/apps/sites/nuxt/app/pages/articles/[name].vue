<script setup>
const { data: article } = await useFetch(`/api/articles/${useRoute().params.name}`);
</script>

<template>
  <main>{{ article.text }}</main>
</template>

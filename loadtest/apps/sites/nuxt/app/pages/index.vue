<template>
  <main><NuxtLink to="/articles/alder">An article</NuxtLink></main>
</template>

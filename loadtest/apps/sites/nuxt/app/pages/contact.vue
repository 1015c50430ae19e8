<template>
  <main><TokenForm action="/api/contact" /></main>
</template>

<template>
  <main><TokenForm action="/api/login" /></main>
</template>

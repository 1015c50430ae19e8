<template>
  <main>This page greets its visitor, and is marked public.</main>
</template>

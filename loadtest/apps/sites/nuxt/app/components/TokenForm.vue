<script setup>
defineProps({ action: String });

// The form repeats the cookie, and the server checks that the two agree.
const token = useCookie('csrf');
token.value ??= crypto.randomUUID();
</script>

<template>
  <form method="post" :action="action">
    <input type="hidden" name="token" :value="token">
    <input name="name">
    <input name="password" type="password">
  </form>
</template>

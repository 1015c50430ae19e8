<?php

use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;

/** One file for each article. A change sends the purges that FOSHttpCache, which Debian lacks, would send. */
class Articles
{
    public function read(string $name): string
    {
        file_put_contents(getenv('SITE_FOLDER') . '/renders', "$name\n", FILE_APPEND);
        return is_file($this->file($name)) ? file_get_contents($this->file($name)) : throw new NotFoundHttpException();
    }

    public function write(string $name, string $text): void
    {
        file_put_contents($this->file($name), $text);
        $this->purge('PURGE', "/news/$name");
        $this->ban("fragment-$name");
    }

    public function delete(string $name): void
    {
        unlink($this->file($name));
        $this->ban("news-$name", "fragment-$name");
    }

    private function file(string $name): string
    {
        return getenv('SITE_FOLDER') . '/articles/' . basename($name);
    }

    private function ban(string ...$tags): void
    {
        $this->purge('BAN', '/', 'X-Cache-Tags: (^|,)(' . implode('|', array_map('preg_quote', $tags)) . ')(,|$)');
    }

    private function purge(string $method, string $path, string ...$headers): void
    {
        $context = stream_context_create(['http' => ['method' => $method, 'header' => $headers, 'timeout' => 5]]);
        file_get_contents(getenv('SITE_PROXY') . $path, false, $context);
    }
}

<?php
// The front controller, for PHP's own web server.

if (is_file($_SERVER['DOCUMENT_ROOT'] . parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH))) {
    return false;
}
foreach (['Framework', 'Security', 'Twig'] as $bundle) {
    require_once "Symfony/Bundle/{$bundle}Bundle/autoload.php";
}
foreach (['Kernel', 'Articles', 'Pages', 'Fragments'] as $class) {
    require __DIR__ . "/$class.php";
}

$kernel = new Kernel('prod', false);
$request = Symfony\Component\HttpFoundation\Request::createFromGlobals();
$kernel->terminate($request, $kernel->handle($request)->send());

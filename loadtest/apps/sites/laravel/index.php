<?php
// The front controller, for PHP's own web server.

use Illuminate\Contracts;
use Illuminate\Foundation;

if (is_file($_SERVER['DOCUMENT_ROOT'] . parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH))) {
    return false;
}
require 'Illuminate/autoload.php';
require __DIR__ . '/Kernel.php';
require __DIR__ . '/Staff.php';

$app = new Foundation\Application(getenv('SITE_FOLDER'));
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(function () {
    Illuminate\Support\Facades\Auth::provider('staff', fn () => new Staff());
    require __DIR__ . '/routes.php';
});
$kernel = $app->make(Kernel::class);
$request = Illuminate\Http\Request::capture();
$kernel->terminate($request, $kernel->handle($request)->send());

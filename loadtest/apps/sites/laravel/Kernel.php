<?php

/** The middleware that a new Laravel app has for cookies, sessions and forms. */
class Kernel extends Illuminate\Foundation\Http\Kernel
{
    protected $middleware = [TrustProxies::class];

    protected $middlewareGroups = ['web' => [
        Illuminate\Cookie\Middleware\EncryptCookies::class,
        Illuminate\Cookie\Middleware\AddQueuedCookiesToResponse::class,
        Illuminate\Session\Middleware\StartSession::class,
        Illuminate\Foundation\Http\Middleware\VerifyCsrfToken::class,
    ]];

    protected $routeMiddleware = [
        'auth' => Illuminate\Auth\Middleware\Authenticate::class,
        'cache.headers' => Illuminate\Http\Middleware\SetCacheHeaders::class,
        'cookieless' => DropCookies::class,
    ];
}

class TrustProxies extends Illuminate\Http\Middleware\TrustProxies
{
    protected $proxies = ['127.0.0.1'];
}

/** A tempting way to make a page of the `web` group cacheable. The page still sees the session. */
class DropCookies
{
    public function handle($request, Closure $next)
    {
        return tap($next($request), fn ($response) => $response->headers->remove('Set-Cookie'));
    }
}

<?php

use Illuminate\Http\Request;
use Illuminate\Support\Facades\Auth;
use Illuminate\Support\Facades\Route;

const SHARED = 'cache.headers:public;max_age=0;s_maxage=3600;etag';

function article_file(string $name): string
{
    return base_path('articles/' . basename($name));
}

Route::get('/articles/{name}', function (string $name) {
    file_put_contents(base_path('renders'), "$name\n", FILE_APPEND);
    usleep(getenv('SITE_IS_QUICK') ? 0 : 100_000);
    abort_unless(is_file(article_file($name)), 404);
    return file_get_contents(article_file($name));
})->middleware(SHARED);

Route::get('/parts', fn (Request $request) => $request->ajax() || $request->hasHeader('HX-Request') ? 'part' : 'whole')
    ->middleware(SHARED);

// Mistakes: they ask to be shared, and name the user.
Route::view('/greeting', 'corner')->middleware(['cookieless', 'web', SHARED]);
Route::view('/form', 'form')->middleware(['web', SHARED]);

Route::middleware('web')->group(function () {
    Route::view('/login', 'form');
    Route::post('/login', function (Request $request) {
        abort_unless(Auth::attempt($request->only('user', 'password')), 403);
        $request->session()->regenerate();
        return redirect('/desk');
    });
    Route::get('/desk', fn () => Auth::check() ? view('form') : redirect('/login'));
    Route::post('/desk', function (Request $request) {
        $file = article_file($request->input('name'));
        $request->has('text') ? file_put_contents($file, $request->input('text')) : unlink($file);
        return redirect('/desk');
    })->middleware('auth');
});

Route::get('/api/me', fn (Request $request) => ['caller' => $request->header('X-Caller')]);
Route::get('/api/export', function (Request $request) {
    abort_unless($request->bearerToken() === getenv('SITE_PASSWORD'), 401);
    return response()->download(base_path('export'));
});

<?php

return [
    'env' => 'production',
    'key' => hash('md5', getenv('SITE_PASSWORD')),
    'cipher' => 'AES-256-CBC',
    'locale' => 'en',
    'fallback_locale' => 'en',
    'providers' => array_map(fn ($part) => "Illuminate\\$part\\{$part}ServiceProvider", [
        'Auth', 'Cache', 'Cookie', 'Encryption', 'Filesystem', 'Session', 'Translation', 'View',
    ]),
];

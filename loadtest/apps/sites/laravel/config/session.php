<?php

return [
    'driver' => 'file',
    'files' => base_path('sessions'),
    'cookie' => 'newsroom',
    'lifetime' => 120,
    'expire_on_close' => false,
    'lottery' => [0, 100],
    'path' => '/',
    'domain' => null,
    'secure' => false,
    'same_site' => 'lax',
];

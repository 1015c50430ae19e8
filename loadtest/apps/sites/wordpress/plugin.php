<?php
// What plugins do to real sites. All but the last can make a cache leak.

// Marks a page as public, whoever it was made for.
add_action('send_headers', function () {
    if (isset($_GET['public'])) {
        header('Cache-Control: public, max-age=3600');
    }
});

// Greets a member who is known by the plugin's own cookie.
add_action('wp_footer', function () {
    echo '<p>Welcome, ' . esc_html($_COOKIE['club_member'] ?? 'guest') . '</p>';
});

// Adds an API that knows its caller by its own header, and sends no cache headers.
add_action('rest_api_init', function () {
    register_rest_route('shop', '/cart', [
        'permission_callback' => '__return_true',
        'callback' => fn($request) => ['cart' => $request->get_header('Cart-Token')],
    ]);
});

// Tags a post's page, as Proxy Cache Purge does.
add_action('template_redirect', function () {
    if (is_singular()) {
        header('X-Cache-Tags: p-' . get_queried_object_id() . ',pt-post');
    }
});

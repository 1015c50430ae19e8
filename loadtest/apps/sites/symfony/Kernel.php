<?php

use Symfony\Bundle\FrameworkBundle\Kernel\MicroKernelTrait;
use Symfony\Component\DependencyInjection\Loader\Configurator\ContainerConfigurator;
use Symfony\Component\Routing\Loader\Configurator\RoutingConfigurator;
use Symfony\Component\Security\Core\User\InMemoryUser;

/** The site's settings and routes. */
class Kernel extends Symfony\Component\HttpKernel\Kernel
{
    use MicroKernelTrait;

    public function registerBundles(): iterable
    {
        yield new Symfony\Bundle\FrameworkBundle\FrameworkBundle();
        yield new Symfony\Bundle\SecurityBundle\SecurityBundle();
        yield new Symfony\Bundle\TwigBundle\TwigBundle();
    }

    public function getProjectDir(): string
    {
        return getenv('SITE_FOLDER');
    }

    protected function configureContainer(ContainerConfigurator $container): void
    {
        $container->extension('framework', [
            'secret' => getenv('SITE_PASSWORD'),
            'trusted_proxies' => '127.0.0.1',
            'esi' => true,
            'fragments' => true,
            'csrf_protection' => true,
            'router' => ['utf8' => true],
            'session' => [
                'name' => 'newsroom',
                'storage_factory_id' => 'session.storage.factory.native',
                'handler_id' => 'session.handler.native_file',
                'save_path' => '%kernel.project_dir%/sessions',
            ],
        ]);
        $container->extension('twig', ['default_path' => __DIR__ . '/templates']);
        $editor = ['password' => getenv('SITE_PASSWORD'), 'roles' => ['ROLE_EDITOR']];
        $container->extension('security', [
            'enable_authenticator_manager' => true,
            'password_hashers' => [InMemoryUser::class => 'plaintext'],
            'providers' => ['staff' => ['memory' => ['users' => ['editor' => $editor]]]],
            'firewalls' => [
                'api' => ['pattern' => '^/api/', 'security' => false],
                'main' => ['lazy' => true, 'form_login' => [
                    'login_path' => '/login', 'check_path' => '/login', 'default_target_path' => '/desk',
                    'username_parameter' => 'user', 'password_parameter' => 'password',
                    'enable_csrf' => true, 'csrf_parameter' => '_token',
                ]],
            ],
            'access_control' => [['path' => '^/desk', 'roles' => 'ROLE_EDITOR']],
        ]);
        $services = $container->services()->defaults()->autowire()->autoconfigure()->public();
        foreach ([Articles::class, Pages::class, Fragments::class] as $class) {
            $services->set($class, $class);
        }
    }

    protected function configureRoutes(RoutingConfigurator $routes): void
    {
        foreach ([
            'article' => '/articles/{name}', 'news' => '/news/{name}', 'front' => '/front', 'patchy' => '/patchy',
            'greeting' => '/greeting', 'login' => '/login', 'desk' => '/desk', 'me' => '/api/me',
            'export' => '/api/export', 'parts' => '/parts', 'digest' => '/digest',
        ] as $action => $path) {
            $routes->add($action, $path)->controller([Pages::class, $action]);
        }
    }
}

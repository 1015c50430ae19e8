<?php

use Symfony\Bundle\FrameworkBundle\Controller\AbstractController;
use Symfony\Component\HttpFoundation\Response;

/** These have no routes, so only a signed /_fragment URL reaches them. */
class Fragments extends AbstractController
{
    public function __construct(private Articles $articles)
    {
    }

    public function teaser(string $name, string $label = ''): Response
    {
        $part = new Response($label . $this->articles->read($name), headers: ['X-Cache-Tags' => "fragment-$name"]);
        return $part->setSharedMaxAge(86400);
    }

    public function corner(): Response
    {
        return $this->render('corner.html.twig');
    }

    public function broken(): Response
    {
        throw new RuntimeException('This fragment always fails');
    }
}

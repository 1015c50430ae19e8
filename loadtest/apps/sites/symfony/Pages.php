<?php

use Symfony\Bundle\FrameworkBundle\Controller\AbstractController;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpFoundation\Response;

class Pages extends AbstractController
{
    public function __construct(private Articles $articles)
    {
    }

    /** Never purged. */
    public function article(string $name): Response
    {
        usleep(100_000);
        return (new Response($this->articles->read($name)))->setSharedMaxAge((int) getenv('SITE_LIFETIME'));
    }

    public function news(string $name): Response
    {
        $page = new Response($this->articles->read($name), headers: ['X-Cache-Tags' => "news,news-$name"]);
        return $page->setSharedMaxAge(86400);
    }

    public function front(): Response
    {
        return $this->render('front.html.twig', ['text' => $this->articles->read('front')])->setSharedMaxAge(86400);
    }

    public function patchy(): Response
    {
        return $this->render('patchy.html.twig')->setSharedMaxAge(86400);
    }

    public function parts(Request $request): Response
    {
        $isPart = $request->isXmlHttpRequest() || $request->headers->has('Turbo-Frame');
        return (new Response($isPart ? 'part' : 'whole'))->setSharedMaxAge(86400);
    }

    public function digest(): Response
    {
        return $this->render('digest.html.twig', ['text' => $this->articles->read('digest')])->setSharedMaxAge(86400);
    }

    /** A mistake: it asks to be shared, and names the user. */
    public function greeting(): Response
    {
        return $this->render('corner.html.twig')->setSharedMaxAge(86400);
    }

    public function login(): Response
    {
        return $this->render('form.html.twig', ['purpose' => 'authenticate']);
    }

    public function desk(Request $request): Response
    {
        if (!$request->isMethod('POST')) {
            return $this->render('form.html.twig', ['purpose' => 'desk']);
        }
        $form = $request->request;
        if (!$this->isCsrfTokenValid('desk', $form->get('_token'))) {
            return new Response('Bad token', 403);
        }
        if ($form->has('text')) {
            $this->articles->write($form->get('name'), $form->get('text'));
        } else {
            $this->articles->delete($form->get('name'));
        }
        return $this->redirect('/desk');
    }

    public function me(Request $request): Response
    {
        return $this->json(['caller' => $request->headers->get('X-Caller')]);
    }

    public function export(Request $request): Response
    {
        return $request->headers->get('Authorization') === 'Bearer ' . getenv('SITE_PASSWORD')
            ? $this->file(getenv('SITE_FOLDER') . '/export') : new Response('', 401);
    }
}

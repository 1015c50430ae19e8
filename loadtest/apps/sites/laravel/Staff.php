<?php

use Illuminate\Auth\GenericUser;
use Illuminate\Contracts\Auth\Authenticatable;

/** The site's one user, in place of a database. */
class Staff implements Illuminate\Contracts\Auth\UserProvider
{
    public function retrieveById($identifier)
    {
        return $identifier === 'editor' ? new GenericUser(['id' => 'editor']) : null;
    }

    public function retrieveByCredentials(array $credentials)
    {
        return $this->retrieveById($credentials['user']);
    }

    public function validateCredentials(Authenticatable $user, array $credentials)
    {
        return hash_equals(getenv('SITE_PASSWORD'), $credentials['password']);
    }

    public function retrieveByToken($identifier, $token)
    {
        return null;
    }

    public function updateRememberToken(Authenticatable $user, $token)
    {
    }
}

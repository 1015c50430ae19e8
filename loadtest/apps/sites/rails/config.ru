# The site's settings and routes.

require "rails"
require "action_controller/railtie"
require "action_view/railtie"

class Newsroom < Rails::Application
  config.load_defaults 6.1
  config.root = ENV.fetch("SITE_FOLDER")
  config.secret_key_base = ENV.fetch("SITE_PASSWORD")
  config.eager_load = true
  config.cache_classes = true
  config.logger = Logger.new($stdout)
  config.public_file_server.enabled = true
end
Newsroom.initialize!

require_relative "site_controller"

Newsroom.routes.draw do
  get "/articles/:name", to: "site#article"
  get "/parts", to: "site#parts"
  get "/greeting", to: "site#greeting"
  get "/form", to: "site#form"
  get "/login", to: "site#login"
  post "/login", to: "site#enter"
  get "/desk", to: "site#desk"
  post "/desk", to: "site#save"
  get "/api/me", to: "site#me"
  get "/api/export", to: "site#export"
  get "/api/rack", to: ->(env) { [200, {"Last-Modified" => Time.at(0).httpdate}, [env["HTTP_X_CALLER"].to_s]] }
end

run Newsroom

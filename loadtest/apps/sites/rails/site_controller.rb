class SiteController < ActionController::Base
  prepend_view_path File.join(__dir__, "views")
  protect_from_forgery with: :exception
  before_action :share, only: %i[article parts greeting form]
  before_action(only: %i[desk save]) { redirect_to "/login" unless session[:user] }

  def article
    Rails.root.join("renders").write("#{params[:name]}\n", mode: "a")
    sleep 0.1 unless ENV["SITE_IS_QUICK"]
    raise ActionController::RoutingError, "No such article" unless article_file.exist?

    render html: article_file.read
  end

  # turbo-rails, which Debian lacks, leaves out the layout for Turbo-Frame in the same way.
  def parts
    respond_to do |format|
      format.html { render html: request.xhr? || request.headers["Turbo-Frame"] ? "part" : "whole" }
      format.json { render json: ["part"] }
    end
  end

  # Mistakes: these two ask to be shared, and name the user. The first also keeps its Set-Cookie back.
  def greeting
    request.session_options[:skip] = true
    render partial: "corner"
  end

  def form; end

  def login
    render :form
  end

  def enter
    return head :forbidden unless params.values_at(:user, :password) == ["editor", ENV.fetch("SITE_PASSWORD")]

    reset_session
    session[:user] = params[:user]
    redirect_to "/desk"
  end

  def desk
    render :form
  end

  def save
    params.key?(:text) ? article_file.write(params[:text]) : article_file.delete
    redirect_to "/desk"
  end

  def me
    render json: {caller: request.headers["X-Caller"]}
  end

  def export
    authenticate_or_request_with_http_token { |token| token == ENV.fetch("SITE_PASSWORD") }
    send_file Rails.root.join("export") unless performed?
  end

  private

  def share
    expires_in 0, public: true, "s-maxage": 3600
  end

  def article_file
    Rails.root.join("articles", File.basename(params[:name]))
  end
end
